"""Read and write tables in the dialects that spreadsheets and scripts produce."""

"""Result tables in, Plotly figures out. The pages and the reports share them."""

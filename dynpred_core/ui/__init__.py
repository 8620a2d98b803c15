"""The app's Streamlit code: the workspace, background jobs, and the parts of each page."""

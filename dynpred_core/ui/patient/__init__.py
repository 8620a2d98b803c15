"""The Patient page, and the pickers that it shares with the Digital twin and Worklist pages."""

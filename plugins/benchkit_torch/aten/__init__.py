"""Any op of torch's dispatcher as a case. Importing any module here but `op` imports torch."""

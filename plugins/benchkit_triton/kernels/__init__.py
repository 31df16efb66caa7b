"""Triton source. Only a launch imports these modules, since each imports Triton."""

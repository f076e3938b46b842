"""Inpainting of images and volumes with a Gaussian MRF."""

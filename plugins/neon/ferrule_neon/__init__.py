"""Ferrule's CPU backend. Python picks algorithms, packs weights and cuts up the work; C only computes."""

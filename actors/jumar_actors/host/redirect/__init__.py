"""Points the user's shell variables away from their checkout, so that a step runs the workspace's code. Blocking.

Search paths are moved. A Python gets an overlay: a virtual environment of the Delivery's own, which reads the user's
packages, has their editable installs moved to the workspace, and takes whatever a step installs.
"""

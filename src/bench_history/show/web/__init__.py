"""The pages of `bench view` and `bench report`."""

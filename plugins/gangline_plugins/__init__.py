"""The built-in policies, one per module. They import only `gangline.plugin`."""

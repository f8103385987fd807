"""The interface, base classes and layers that models share."""

"""The workflow's stages. A step has a key that covers all that determines its output, and builds that output.

Describing a step is cheap: pandas, torch and the like are imported only inside `build`.
"""

"""A folder for each kind of target. Each says how its target is trained on, judged and presented."""

"""What a decision means: the policy, its expressions and kinds, and the SQL plan."""

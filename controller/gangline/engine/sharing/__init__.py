"""Team queues: who is charged for what, what is covered, and what a waiting group may take."""

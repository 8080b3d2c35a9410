"""Options and yes/no questions, answered by prompting Flan-T5. Nothing is trained."""

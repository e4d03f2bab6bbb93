"""Labels judged: entities and their scores, and the tag scheme that labels follow."""

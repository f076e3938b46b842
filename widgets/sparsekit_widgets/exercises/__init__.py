"""Answer validators: one module per lesson and one function per exercise.

A validator's name is the exercise id, and its parameter's annotation is the expected answer type.
It returns the feedback for a correct answer, or raises ``IncorrectAnswerError``.
"""

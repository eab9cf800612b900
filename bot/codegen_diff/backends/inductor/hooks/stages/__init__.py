"""Record the forms that a program takes on its way through the compiler."""

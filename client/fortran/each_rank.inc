! Runs the macro just defined on the assumed-rank `array`, as Fortran allows only in `select rank`.
select rank (array)
rank (1); STATEMENT
rank (2); STATEMENT
rank (3); STATEMENT
rank (4); STATEMENT
rank (5); STATEMENT
rank (6); STATEMENT
rank (7); STATEMENT
rank (8); STATEMENT
rank (9); STATEMENT
rank (10); STATEMENT
rank (11); STATEMENT
rank (12); STATEMENT
rank (13); STATEMENT
rank (14); STATEMENT
rank (15); STATEMENT
end select
#undef STATEMENT

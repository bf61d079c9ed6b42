\pset tuples_only on
\pset format unaligned
\echo -n route=
SHOW accel.last_route;
\pset format aligned
\pset tuples_only off

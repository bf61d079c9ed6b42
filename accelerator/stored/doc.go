// Package stored keeps the values of costly expressions that recur, as further columns of a table's copy.
//
// Replication knows nothing of them: it leaves them NULL in the rows that it writes, so no expression can slow an
// apply or make it fail. They are filled in the background, and a row's stamp says which it has. A query computes the
// others itself, so what is stored, and when, changes no answer.
//
// Nothing outlives the process. The queries ask for them again.
package stored

// Package priority decides whose work the accelerator does first. Rules give a connection an importance, an
// importance maps to a level, and a Queue admits work by level.
package priority

// Package validation tests accelproxy validate, nightly validation, shadow mode and accelproxy advise from outside.
package validation

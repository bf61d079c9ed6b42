//go:build race

package e2e

// raceDetector is on in the binary whenever it is on in the test.
const raceDetector = true

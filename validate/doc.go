// Package validate compares the accelerator's answers with the source's, at one commit.
//
// The copy is pinned at a snapshot that the source exports, and one read-only transaction joins that snapshot and
// asks both sides. Remote does so through the proxy's port, where a gate answers it. Service does so inside the
// proxy, nightly and in shadow mode; it also keeps the history, and takes what failed out of service.
package validate

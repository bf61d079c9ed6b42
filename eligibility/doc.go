// Package eligibility decides where a query runs: it names the reasons for staying on the source, and
// holds the benefit test. Its subpackages read the catalog and bind SQL to a typed tree.
package eligibility

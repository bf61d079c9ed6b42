// Package cluster keeps tables that outgrow a node in Iceberg, spread by a distribution key, and has Trino read them.
package cluster

import (
	"errors"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/accelerator/cluster/lake"
	"accelproxy/accelerator/cluster/warehouse"
	"accelproxy/internal/trino"
)

// mostBuckets bounds the files that one commit writes.
const mostBuckets = 1024

// Config says where the cluster is. The zero value is no cluster.
type Config struct {
	Trino trino.Config
	// Catalog is the URL of the PostgreSQL that holds Iceberg's JDBC catalog.
	Catalog   string
	Warehouse warehouse.Config
	Buckets   int
}

// Given reports whether there is a cluster.
func (c Config) Given() bool {
	return c.Trino.URL != "" || c.Catalog != "" || c.Warehouse.Location != ""
}

// Validate reports a setting that can never work.
func (c Config) Validate() error {
	if !c.Given() {
		return nil
	}
	_, disconnect, err := c.connect()
	if err == nil {
		disconnect()
	}
	return err
}

// connect reaches no server yet.
func (c Config) connect() (parts lake.Parts, disconnect func(), err error) {
	switch {
	case c.Trino.URL == "" || c.Catalog == "" || c.Warehouse.Location == "":
		return parts, nil, errors.New("a cluster needs all of --trino, --iceberg-catalog and --warehouse")
	case c.Buckets < 1 || c.Buckets > mostBuckets:
		return parts, nil, errors.New("--cluster-buckets must be from 1 to 1024")
	}
	if parts.Warehouse, err = warehouse.Open(c.Warehouse); err != nil {
		return parts, nil, err
	}
	if parts.Trino, err = trino.Open(c.Trino); err != nil {
		return parts, nil, err
	}
	if parts.Catalog, err = iceberg.OpenCatalog(c.Catalog, parts.Trino.Catalog); err != nil {
		parts.Trino.Close()
		return parts, nil, err
	}
	return parts, func() { parts.Trino.Close(); parts.Catalog.Close() }, nil
}

package iceberg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Catalog is Iceberg's JDBC catalog: two tables in a PostgreSQL.
type Catalog struct {
	pool *pgxpool.Pool
	name string
}

// OpenCatalog does not connect. name is Trino's iceberg.jdbc-catalog.catalog-name.
func OpenCatalog(url, name string) (*Catalog, error) {
	pool, err := pgxpool.New(context.Background(), url)
	if err != nil {
		return nil, fmt.Errorf("--iceberg-catalog: %w", err)
	}
	return &Catalog{pool, name}, nil
}

// Close disconnects.
func (c *Catalog) Close() { c.pool.Close() }

// createSQL needs no right to create tables where they exist. The lock is for several that start at once.
const createSQL = `DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('iceberg_tables'));
  IF to_regclass('iceberg_tables') IS NULL THEN CREATE TABLE iceberg_tables (
    catalog_name varchar(255), table_namespace varchar(255), table_name varchar(255), metadata_location varchar(1000),
    previous_metadata_location varchar(1000), iceberg_type varchar(5), PRIMARY KEY (catalog_name, table_namespace, table_name));
  END IF;
  IF to_regclass('iceberg_namespace_properties') IS NULL THEN CREATE TABLE iceberg_namespace_properties (
    catalog_name varchar(255), namespace varchar(255), property_key varchar(255), property_value varchar(1000),
    PRIMARY KEY (catalog_name, namespace, property_key));
  END IF; END $$`

// ownerProperty says whose a namespace is.
const ownerProperty = "accelproxy.copy"

// Create makes the catalog's tables and a namespace, unless they exist.
func (c *Catalog) Create(ctx context.Context, namespace, owner string) error {
	_, err := c.pool.Exec(ctx, createSQL)
	if err == nil {
		_, err = c.pool.Exec(ctx, `INSERT INTO iceberg_namespace_properties VALUES ($1, $2, $3, $4)
			ON CONFLICT (catalog_name, namespace, property_key) DO UPDATE SET property_value = excluded.property_value`, c.name, namespace, ownerProperty, owner)
	}
	return failed(err)
}

// Namespaces lists an owner's.
func (c *Catalog) Namespaces(ctx context.Context, owner string) ([]string, error) {
	var exists bool
	if err := c.pool.QueryRow(ctx, `SELECT to_regclass('iceberg_namespace_properties') IS NOT NULL`).Scan(&exists); !exists {
		return nil, failed(err)
	}
	rows, _ := c.pool.Query(ctx, `SELECT namespace FROM iceberg_namespace_properties
		WHERE (catalog_name, property_key, property_value) = ($1, $2, $3)`, c.name, ownerProperty, owner)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return names, failed(err)
}

// Tables lists a namespace's.
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	rows, _ := c.pool.Query(ctx, `SELECT table_name FROM iceberg_tables WHERE (catalog_name, table_namespace) = ($1, $2)`, c.name, namespace)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return names, failed(err)
}

// Register has a table's name stand for a metadata file.
func (c *Catalog) Register(ctx context.Context, namespace, name, url string) error {
	_, err := c.pool.Exec(ctx, `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ($1, $2, $3, $4)
		ON CONFLICT (catalog_name, table_namespace, table_name) DO UPDATE SET metadata_location = excluded.metadata_location`, c.name, namespace, name, url)
	return failed(err)
}

// Unregister removes names, and no file.
func (c *Catalog) Unregister(ctx context.Context, namespace string, names []string) error {
	_, err := c.pool.Exec(ctx, `DELETE FROM iceberg_tables WHERE (catalog_name, table_namespace) = ($1, $2) AND table_name = ANY ($3)`, c.name, namespace, names)
	return failed(err)
}

// Drop removes a namespace and the names in it.
func (c *Catalog) Drop(ctx context.Context, namespace string) error {
	_, err := c.pool.Exec(ctx, `WITH names AS (DELETE FROM iceberg_tables WHERE (catalog_name, table_namespace) = ($1, $2))
		DELETE FROM iceberg_namespace_properties WHERE (catalog_name, namespace) = ($1, $2)`, c.name, namespace)
	return failed(err)
}

func failed(err error) error {
	if err != nil {
		return fmt.Errorf("the Iceberg catalog: %w", err)
	}
	return nil
}

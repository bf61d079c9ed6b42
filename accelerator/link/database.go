package link

import (
	"context"

	"accelproxy/internal/replica"
)

// Database is one of those that a node copies.
type Database struct {
	// Key names its files, and outlasts a change of its name. The first database of a data folder has an empty one.
	Key string
	// Name is empty for the database that the source's URL names.
	Name   string
	Tables []string
	// Released keeps the copy, but holds no connection to the database.
	Released bool
}

// Databases is a Node that serves several. A Node that is not serves its one database under any key.
type Databases interface {
	Database(key string) replica.Accelerator
}

// Configurable is a Node that is told which databases to copy. It discards the copies of all others.
type Configurable interface {
	Configure(ctx context.Context, databases []Database) error
}

// Database returns a client for one database, on the same connection.
func (c *Client) Database(key string) *Client { return &Client{c.connection, key} }

// Configure implements Configurable.
func (c *Client) Configure(ctx context.Context, databases []Database) error {
	_, err := c.once(ctx, "Configure", &order{Databases: databases})
	return err
}

func (o *order) target(node Node) replica.Accelerator {
	if several, ok := node.(Databases); ok {
		return several.Database(o.Database)
	}
	return node
}

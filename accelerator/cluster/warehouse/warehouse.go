// Package warehouse keeps the files that Trino reads: in a folder that all its machines share, or on S3.
package warehouse

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Config says where the files lie.
type Config struct {
	// Location is a folder, or s3://BUCKET/PREFIX.
	Location string
	// The rest is for S3.
	Endpoint, Region, AccessKey, SecretKey string
}

// Warehouse holds files that never change, each named by a folder of one level and a name in it.
type Warehouse interface {
	// URL is how Trino names a file.
	URL(folder, name string) string
	// Put returns when the file would outlast a crash.
	Put(ctx context.Context, folder, name string, content io.Reader, size int64) error
	Get(ctx context.Context, folder, name string) (io.ReadCloser, error)
	List(ctx context.Context, folder string) ([]string, error)
	// Remove passes over names that are missing. The name "" is the folder itself, once that is empty.
	Remove(ctx context.Context, folder string, names ...string) error
}

// Open does not connect.
func Open(config Config) (Warehouse, error) {
	if strings.HasPrefix(config.Location, "s3://") {
		return openS3(config)
	}
	path := strings.TrimPrefix(config.Location, "file://")
	if !filepath.IsAbs(path) || strings.ContainsAny(path, "?#%") {
		return nil, fmt.Errorf("--warehouse must be s3://BUCKET/PREFIX, or a folder's absolute path without ?, # or %%, and not %q", config.Location)
	}
	return shared(filepath.Clean(path)), nil
}

package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// tries keeps an outage from holding a table's lock for long. The caller tries again.
const tries = 3

type s3 struct {
	client         *minio.Client
	bucket, prefix string
}

func openS3(config Config) (*s3, error) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(config.Location, "s3://"), "/")
	endpoint, err := url.Parse(config.Endpoint)
	switch {
	case bucket == "":
		return nil, errors.New("--warehouse names no bucket: write s3://BUCKET/PREFIX")
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, errors.New("a warehouse on S3 needs --s3-endpoint, such as https://s3.eu-west-1.amazonaws.com")
	case config.AccessKey == "" || config.SecretKey == "":
		return nil, errors.New("a warehouse on S3 needs --s3-access-key and --s3-secret-key")
	}
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""),
		Secure: endpoint.Scheme == "https", Region: cmp.Or(config.Region, "us-east-1"), MaxRetries: tries})
	if err != nil {
		return nil, fmt.Errorf("--s3-endpoint: %w", err)
	}
	return &s3{client, bucket, strings.Trim(prefix, "/")}, nil
}

func (s *s3) key(folder, name string) string { return path.Join(s.prefix, folder, name) }

func (s *s3) URL(folder, name string) string { return "s3://" + s.bucket + "/" + s.key(folder, name) }

func (s *s3) Put(ctx context.Context, folder, name string, content io.Reader, size int64) error {
	_, err := s.client.PutObject(ctx, s.bucket, s.key(folder, name), content, size, minio.PutObjectOptions{})
	return err
}

func (s *s3) Get(ctx context.Context, folder, name string) (io.ReadCloser, error) {
	return s.client.GetObject(ctx, s.bucket, s.key(folder, name), minio.GetObjectOptions{})
}

func (s *s3) List(ctx context.Context, folder string) (names []string, _ error) {
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.key(folder, "") + "/", Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, path.Base(object.Key))
	}
	return names, ctx.Err()
}

func (s *s3) Remove(ctx context.Context, folder string, names ...string) error {
	results, err := s.client.RemoveObjectsWithIter(ctx, s.bucket, func(yield func(minio.ObjectInfo) bool) {
		for _, name := range names {
			if name != "" && !yield(minio.ObjectInfo{Key: s.key(folder, name)}) {
				return
			}
		}
	}, minio.RemoveObjectsOptions{})
	if err != nil {
		return err
	}
	for result := range results {
		err = cmp.Or(err, result.Err)
	}
	return cmp.Or(err, ctx.Err())
}

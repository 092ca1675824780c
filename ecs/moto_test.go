//go:build integration

package ecs_test

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/internal/moto"
)

func TestOnMoto(t *testing.T) {
	server := moto.Start(t)
	var b backend
	b.subnet, b.groups = server.Network(t)
	b.connect(awsecs.New(awsecs.Options{
		BaseEndpoint: &server.URL,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}))
	b.run(t)

	t.Run("revisions", func(t *testing.T) {
		f := &fixture{T: t, client: b.client}
		version := func(image string) ecs.TaskDefinitionSpec {
			spec := web(image)
			spec.Family = "revisions"
			return spec
		}
		f.definition(version("a"))
		f.definition(version("b"))
		f.definition(version("c"))
		f.deregister("revisions", 3)
		assert.Equal(t, ensure.Unchanged, f.definition(version("b")).Action)

		older := version("a")
		older.ReuseOlder = true
		assert.Equal(t, 1, f.definition(older).Revision)

		pinned := version("d")
		pinned.Revision = 4
		assert.Equal(t, ensure.Updated, f.definition(pinned).Action)
		assert.Equal(t, ensure.Unchanged, f.definition(pinned).Action)
	})
}

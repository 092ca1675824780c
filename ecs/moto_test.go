//go:build integration

package ecs_test

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/internal/testbed/moto"
)

func motoClient(server *moto.Server) *awsecs.Client {
	return awsecs.New(awsecs.Options{
		BaseEndpoint: &server.URL,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	})
}

func TestFaultsOnMoto(t *testing.T) {
	t.Parallel()
	server := moto.Start(t)
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{DisableKeepAlives: true}

	contract.Sweep[world]{
		Scenarios: scenarios(), Secrets: []string{"hunter2"}, Sample: 7,
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			server.Reset(t)
			f := &fixture{T: t, client: motoClient(server)}
			_, err := f.client.CreateCluster(t.Context(), &awsecs.CreateClusterInput{ClusterName: new("default")})
			require.NoError(t, err)
			test(t, newWorld(f, proxy, forward))
		},
	}.Run(t)
}

func TestOnMoto(t *testing.T) {
	server := moto.Start(t)
	var b backend
	b.subnet, b.groups = server.Network(t)
	b.connect(motoClient(server))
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

//go:build integration

package scaling_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/internal/testbed/moto"
)

// untagged answers ListTagsForResource, which Export sends and which moto lacks for scalable targets.
type untagged struct{ next *http.Client }

func (u untagged) Do(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.Header.Get("X-Amz-Target"), "."+readTags) {
		return u.next.Do(request)
	}
	recorder := httptest.NewRecorder()
	_, _ = recorder.WriteString(`{"Tags": {}}`)
	return recorder.Result(), nil
}

// onMoto empties the server, and creates the service web.
func onMoto(t *testing.T, server *moto.Server) (*fixture, aws.Config) {
	server.Reset(t)
	config := aws.Config{
		BaseEndpoint: &server.URL,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   untagged{&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}},
	}
	f := &fixture{T: t, client: applicationautoscaling.NewFromConfig(config), ecs: awsecs.NewFromConfig(config)}
	_, err := f.ecs.CreateCluster(t.Context(), &awsecs.CreateClusterInput{ClusterName: new("default")})
	require.NoError(t, err)
	f.createService()
	return f, config
}

func TestOnMoto(t *testing.T) {
	f, config := onMoto(t, moto.Start(t))
	runContract(t, config, "", "")

	t.Run("a missing service", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var retried error
		_, err := scaling.Ensure(ctx, f.client, scaling.Spec{Service: "absent", Min: new(1), Max: new(2)}, &ensure.Options{OnEvent: func(event ensure.Event) {
			if event.Kind == ensure.EventRetrying {
				retried = event.Err
				cancel() // the retries would take half a minute
			}
		}})
		require.ErrorIs(t, err, context.Canceled)
		requireKind(t, retried, ensure.ErrNotFound, "ecs service default/absent")
	})
}

func TestFaultsOnMoto(t *testing.T) {
	server := moto.Start(t)
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{DisableKeepAlives: true}

	sweep := contract.Sweep[world]{
		Scenarios: scenarios(), Sample: 7,
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			f, _ := onMoto(t, server)
			test(t, newWorld(f, proxy, forward))
		},
	}
	sweep.Scenarios["register"] = scenario("", "min: 1, max: 4")
	sweep.Run(t)
}

package ecs_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var dryRun = &ensure.Options{DryRun: true}

// fixture is an in-memory ECS on a fake clock, so that retries and waits take no time.
type fixture struct {
	*testing.T
	*ecstest.Server
	client *awsecs.Client

	// intercept, if set, sees each request first. It may answer in the server's place.
	intercept func(operation string) (reply string)
}

func withECS(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	withLenientECS(t, func(t *testing.T, f *fixture) {
		f.Strict()
		test(t, f)
	})
}

// withLenientECS leaves the fake's strict mode off.
func withLenientECS(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	server := ecstest.NewServer()
	defer server.Close()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, Server: server}
		f.client = server.Client(func(o *awsecs.Options) { o.HTTPClient = f })
		test(t, f)
	})
}

// Do serves a request without a socket, which would stop the fake clock.
func (f *fixture) Do(request *http.Request) (response *http.Response, err error) {
	defer func() {
		if problem := recover(); problem == http.ErrAbortHandler { //nolint:errorlint // a panic's value
			err = io.ErrUnexpectedEOF
		} else if problem != nil {
			panic(problem)
		}
	}()
	recorder := httptest.NewRecorder()
	if f.intercept != nil {
		_, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
		if reply := f.intercept(operation); reply != "" {
			_, _ = recorder.WriteString(reply)
			return recorder.Result(), nil
		}
	}
	f.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

// before runs a rival's act just ahead of the next request of one operation.
func (f *fixture) before(operation string, act func()) {
	f.intercept = func(current string) string {
		if current == operation {
			f.intercept = nil
			act()
		}
		return ""
	}
}

// answer replaces the replies to one operation.
func (f *fixture) answer(operation, reply string) {
	f.intercept = func(current string) string {
		if current == operation {
			return reply
		}
		return ""
	}
}

func (f *fixture) definition(spec ecs.TaskDefinitionSpec) ecs.TaskDefinitionResult {
	f.Helper()
	result, err := ecs.EnsureTaskDefinition(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) deregister(family string, revision int) ecs.TaskDefinitionResult {
	f.Helper()
	result, err := ecs.RemoveTaskDefinition(f.Context(), f.client, ecs.TaskDefinitionRemoval{Family: family, Revision: revision}, nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) service(spec ecs.ServiceSpec) ecs.ServiceResult {
	f.Helper()
	result, err := ecs.EnsureService(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	return result
}

// refuses checks that a call fails alike as a dry run and for real, without a write.
func (f *fixture) refuses(call func(*ensure.Options) error, kind error, fragments ...string) {
	f.Helper()
	for _, opts := range []*ensure.Options{dryRun, nil} {
		f.ResetCalls()
		requireKind(f.T, call(opts), kind, fragments...)
		assert.Empty(f, f.writes())
	}
}

// refused is [fixture.refuses] for a function of the package and its spec.
func refused[Spec, Result any](f *fixture, call func(context.Context, *awsecs.Client, Spec, *ensure.Options) (Result, error), spec Spec, kind error, fragments ...string) {
	f.Helper()
	f.refuses(func(opts *ensure.Options) error {
		_, err := call(f.Context(), f.client, spec, opts)
		return err
	}, kind, fragments...)
}

// requests returns the operations that act calls.
func (f *fixture) requests(act func()) []string {
	f.ResetCalls()
	act()
	var operations []string
	for _, call := range f.Calls() {
		operations = append(operations, call.Operation)
	}
	return operations
}

func (f *fixture) writes() []ecstest.Call {
	var writes []ecstest.Call
	for _, call := range f.Calls() {
		if call.Write {
			writes = append(writes, call)
		}
	}
	return writes
}

// requireKind checks that err matches kind, which may be nil, and no other sentinel.
func requireKind(t *testing.T, err, kind error, fragments ...string) {
	t.Helper()
	require.Error(t, err)
	for _, sentinel := range []error{
		ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused, ensure.ErrConflict, ensure.ErrRolloutFailed,
	} {
		require.Equal(t, errors.Is(kind, sentinel), errors.Is(err, sentinel), "is %q: %v", sentinel, err)
	}
	for _, fragment := range fragments {
		require.ErrorContains(t, err, fragment)
	}
}

// changes returns a diff's lines without its heading and its warnings.
func changes(report ensure.Report) []string {
	report.Warnings = nil
	var lines []string
	for line := range strings.Lines(report.Diff()) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines[1:]
}

func parseDefinition(t testing.TB, text string) ecs.TaskDefinitionSpec {
	t.Helper()
	spec, err := ecs.ParseTaskDefinition([]byte(text))
	require.NoError(t, err)
	return spec
}

// webService returns the service "web" with the settings of a YAML flow mapping's inside.
func webService(t testing.TB, settings string) ecs.ServiceSpec {
	t.Helper()
	spec, err := ecs.ParseService([]byte("{name: web, " + settings + "}"))
	require.NoError(t, err)
	return spec
}

// web returns a small definition in bridge mode.
func web(image string) ecs.TaskDefinitionSpec {
	return ecs.TaskDefinitionSpec{
		Family: "web",
		Memory: "512",
		Containers: []types.ContainerDefinition{{
			Name:         new("web"),
			Image:        &image,
			PortMappings: []types.PortMapping{{ContainerPort: new(int32(80))}},
		}},
	}
}

// fargateWeb returns web as Fargate needs it.
func fargateWeb(image string) ecs.TaskDefinitionSpec {
	spec := web(image)
	spec.CPU, spec.NetworkMode = "256", types.NetworkModeAwsvpc
	spec.RequiresCompatibilities = []types.Compatibility{types.CompatibilityFargate}
	return spec
}

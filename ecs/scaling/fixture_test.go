package scaling_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/specfile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	dryRun    = &ensure.Options{DryRun: true}
	removeWeb = scaling.Removal{Service: "web"}
)

// Policies and actions, as items of a YAML list.
const (
	cpu     = "{name: cpu, targetTracking: {targetValue: 60, predefinedMetricSpecification: {predefinedMetricType: ECSServiceAverageCPUUtilization}}}"
	burst   = "{name: burst, step: {adjustmentType: ChangeInCapacity, stepAdjustments: [{metricIntervalLowerBound: 0, scalingAdjustment: 2}]}}"
	ahead   = "{name: ahead, predictive: {metricSpecifications: [{targetValue: 50, predefinedMetricPairSpecification: {predefinedMetricType: ECSServiceCPUUtilization}}]}}"
	morning = "{name: morning, schedule: 'cron(0 8 ? * MON-FRI *)', min: 4}"
)

// fixture is an in-memory AWS with the service web, on a fake clock, so that retries and waits take no time.
type fixture struct {
	*testing.T
	*ecstest.Server
	client *applicationautoscaling.Client
	ecs    *awsecs.Client

	// intercept, if set, sees each request first. It may answer in the server's place.
	intercept func(operation string) (reply string)
}

func withService(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	server := ecstest.NewServer()
	defer server.Close()
	server.Strict()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, Server: server}
		config := server.Config()
		config.HTTPClient = f
		f.client, f.ecs = applicationautoscaling.NewFromConfig(config), awsecs.NewFromConfig(config)
		f.createService()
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

// createService creates the service web with one task.
func (f *fixture) createService() {
	_, err := f.ecs.RegisterTaskDefinition(f.Context(), &awsecs.RegisterTaskDefinitionInput{
		Family: new("web"), ContainerDefinitions: []ecstypes.ContainerDefinition{{Name: new("web"), Image: new("httpd"), Memory: new(int32(512))}},
	})
	require.NoError(f, err)
	_, err = f.ecs.CreateService(f.Context(), &awsecs.CreateServiceInput{ServiceName: new("web"), TaskDefinition: new("web"), DesiredCount: new(int32(1))})
	require.NoError(f, err)
}

func (f *fixture) desiredCount() int {
	output, err := f.ecs.DescribeServices(f.Context(), &awsecs.DescribeServicesInput{Services: []string{"web"}})
	require.NoError(f, err)
	return int(output.Services[0].DesiredCount)
}

// setBounds writes with the bare SDK, as another tool or a scheduled action does.
func (f *fixture) setBounds(least, most int32) {
	_, err := f.client.RegisterScalableTarget(f.Context(), &applicationautoscaling.RegisterScalableTargetInput{
		ServiceNamespace: "ecs", ScalableDimension: types.ScalableDimensionECSServiceDesiredCount, ResourceId: new("service/default/web"),
		MinCapacity: &least, MaxCapacity: &most,
	})
	require.NoError(f, err)
}

// web returns a spec for the service web, with the settings of a YAML flow mapping's inside.
func web(t testing.TB, settings string) scaling.Spec {
	t.Helper()
	spec, err := specfile.Parse[scaling.Spec]([]byte("{service: web, " + settings + "}"))
	require.NoError(t, err)
	return spec
}

// ensure applies settings, and checks that a dry run has foretold it and that a second call changes nothing.
func (f *fixture) ensure(settings string) scaling.Result {
	f.Helper()
	spec := web(f, settings)
	plan, err := scaling.Ensure(f.Context(), f.client, spec, dryRun)
	require.NoError(f, err)
	result := f.apply(settings)
	plan.DryRun = false
	assert.Equal(f, plan.Report, result.Report, "the dry run")
	again := f.apply(settings)
	assert.False(f, again.Changed(), again.Diff())
	return result
}

// apply makes a single call, which must succeed.
func (f *fixture) apply(settings string) scaling.Result {
	f.Helper()
	result, err := scaling.Ensure(f.Context(), f.client, web(f, settings), nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) remove() scaling.Result {
	f.Helper()
	result, err := scaling.Remove(f.Context(), f.client, removeWeb, nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) export() scaling.Spec {
	f.Helper()
	spec, err := scaling.Export(f.Context(), f.client, "", "web")
	require.NoError(f, err)
	return spec
}

// refuses checks that settings fail alike as a dry run and for real, without a write.
func (f *fixture) refuses(settings string, kind error, fragments ...string) {
	f.Helper()
	f.ResetCalls()
	for _, opts := range []*ensure.Options{dryRun, nil} {
		_, err := scaling.Ensure(f.Context(), f.client, web(f, settings), opts)
		requireKind(f.T, err, kind, fragments...)
	}
	for _, call := range f.Calls() {
		assert.False(f, call.Write, call.Operation)
	}
}

// requests returns the operations that act calls.
func (f *fixture) requests(act func()) (operations []string) {
	f.ResetCalls()
	act()
	for _, call := range f.Calls() {
		operations = append(operations, call.Operation)
	}
	return operations
}

// requireKind checks that err matches kind, which may be nil, and no other sentinel.
func requireKind(t *testing.T, err, kind error, fragments ...string) {
	t.Helper()
	require.Error(t, err)
	for _, sentinel := range []error{ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused, ensure.ErrConflict} {
		require.Equal(t, errors.Is(kind, sentinel), errors.Is(err, sentinel), "is %q: %v", sentinel, err)
	}
	for _, fragment := range fragments {
		require.ErrorContains(t, err, fragment)
	}
}

// changes returns a diff's lines without its heading and its warnings.
func changes(result scaling.Result) (lines []string) {
	result.Warnings = nil
	for line := range strings.Lines(result.Diff()) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines[1:]
}

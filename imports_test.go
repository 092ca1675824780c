package ensure_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A program pays only for the package that it imports.
func TestImportGraph(t *testing.T) {
	t.Parallel()
	allowed := map[string][]string{
		".":       nil,
		"./batch": {module + "/batch", module + "/internal/"},
		"./waitfor": {
			module + "/waitfor", module + "/internal/", "golang.org/x/", "github.com/fsnotify/", "github.com/mdlayher/",
			"github.com/ti-mo/", "github.com/buger/jsonparser", "github.com/pkg/errors",
			"github.com/shirou/gopsutil/v3/", "github.com/yusufpapurcu/wmi", "github.com/go-ole/",
		},
		"./swarm": {
			module + "/swarm", module + "/internal/", "golang.org/x/",
			"github.com/docker/", "github.com/moby/", "github.com/containerd/", "github.com/opencontainers/",
			"github.com/distribution/", "github.com/Microsoft/go-winio", "github.com/pkg/errors",
			"go.opentelemetry.io/", "github.com/go-logr/", "github.com/felixge/httpsnoop", "github.com/cespare/xxhash/",
		},
		"./openshift": {
			module + "/openshift", module + "/internal/", "golang.org/x/", "k8s.io/", "sigs.k8s.io/", "go.yaml.in/yaml/", "gopkg.in/inf.v0",
			"github.com/go-logr/", "github.com/spf13/pflag", "github.com/fxamacker/cbor/", "github.com/x448/float16", "github.com/json-iterator/",
			"github.com/modern-go/", "github.com/munnerz/goautoneg", "github.com/davecgh/go-spew/",
			"github.com/shirou/gopsutil/v3/", "github.com/tklauser/", "github.com/shoenig/go-m1cpu", "github.com/yusufpapurcu/wmi", "github.com/go-ole/",
		},
		"./specfile":    {module + "/specfile", module + "/internal/", "go.yaml.in/yaml/", "golang.org/x/text/"},
		"./ecs/scaling": {module + "/ecs/scaling", module + "/ecs/internal/awsapi", module + "/internal/", "github.com/aws/", "golang.org/x/time/"},
		"./ecs": {
			module + "/ecs", module + "/internal/",
			"github.com/aws/", "go.yaml.in/yaml/", "golang.org/x/text/", "golang.org/x/time/",
		},
	}
	for _, goos := range []string{"linux", "darwin", "windows", "freebsd"} {
		for pkg, prefixes := range allowed {
			dependencies := goList(t, []string{"GOOS=" + goos}, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", pkg)
			require.Contains(t, dependencies, module)

			for _, dependency := range dependencies {
				ok := dependency == module
				for _, prefix := range prefixes {
					ok = ok || strings.HasPrefix(dependency, prefix)
				}
				assert.True(t, ok, "%s links %s on %s", pkg, dependency, goos)
			}
		}
	}
}

func TestOnlyTheirOwnPackagesLinkComposeAndTheDockerCommand(t *testing.T) {
	t.Parallel()
	for pkg, want := range map[string][2]bool{
		"./swarm": {}, "./swarm/swarmtest": {}, "./swarm/stack": {true, false}, "./swarm/dockerenv": {false, true},
	} {
		for _, goos := range []string{"linux", "darwin", "windows", "freebsd"} {
			linked := strings.Join(goList(t, []string{"GOOS=" + goos}, "-deps", pkg), " ")
			has := [2]bool{strings.Contains(linked, "github.com/compose-spec/"), strings.Contains(linked, "github.com/docker/cli/")}
			assert.Equal(t, want, has, "%s on %s", pkg, goos)
		}
	}
}

func TestEachAWSPackageLinksOnlyTheServicesThatItCalls(t *testing.T) {
	t.Parallel()
	for pkg, want := range map[string][]string{
		"./ecs": {"ecs"}, "./ecs/ecstest": {"ecs"}, "./ecs/scaling": {"applicationautoscaling"}, "./ecs/tasklogs": {"cloudwatchlogs", "ecs"},
	} {
		var services []string
		for _, dependency := range goList(t, nil, "-deps", pkg) {
			if service, ok := strings.CutPrefix(dependency, "github.com/aws/aws-sdk-go-v2/service/"); ok && !strings.Contains(service, "/") {
				services = append(services, service)
			}
		}
		assert.ElementsMatch(t, want, services, pkg)
	}
}

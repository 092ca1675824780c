package ecs_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/document"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/testbed/property"
)

// generate sets v to an arbitrary value. The words include ECS's defaults, and repeat, so that
// items share names.
func generate(t *rapid.T, v reflect.Value) {
	if v.Kind() != reflect.Struct && rapid.IntRange(0, 2).Draw(t, "unset") == 0 {
		return
	}
	word := rapid.SampledFrom([]string{"a", "b", "", "tcp", "/", "DISABLED", "read", "é \"<\n", "a#2"})
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		generate(t, v.Elem())
	case reflect.Interface:
		v.Set(reflect.ValueOf(implementations[v.Type()]()))
		generate(t, v.Elem().Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				generate(t, value)
			}
		}
	case reflect.Slice:
		length := rapid.IntRange(0, 3).Draw(t, "length")
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			generate(t, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(rapid.MapOfN(word, word, 0, 2).Draw(t, "map")))
	case reflect.String:
		v.SetString(word.Draw(t, "word"))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(rapid.SampledFrom([]int64{1, 3, 30, 300}).Draw(t, "number"))
	}
}

// validDefinition generates a definition and then mends only what ECS would refuse.
func validDefinition(t *rapid.T) ecs.TaskDefinitionSpec {
	var spec ecs.TaskDefinitionSpec
	generate(t, reflect.ValueOf(&spec).Elem())
	spec.Family, spec.Revision, spec.ReuseOlder, spec.RemoveTags = "web", 0, false, nil
	delete(spec.Tags, "")
	spec.CPU = rapid.SampledFrom([]string{"", "256", "1 vCPU", "0.5 vcpu"}).Draw(t, "cpu")
	spec.Memory = rapid.SampledFrom([]string{"512", "1GB", "0.5 GB"}).Draw(t, "memory")
	spec.NetworkMode = rapid.SampledFrom([]types.NetworkMode{"", "bridge", "host", "awsvpc", "none"}).Draw(t, "mode")
	spec.TaskRoleARN = rapid.SampledFrom([]string{"", "app", "arn:aws:iam::1:role/app"}).Draw(t, "role")
	spec.ExecutionRoleARN = spec.TaskRoleARN

	spec.Volumes = append(spec.Volumes, types.Volume{})
	for i := range spec.Volumes {
		spec.Volumes[i].Name = new("v" + strconv.Itoa(i))
		if efs := spec.Volumes[i].EfsVolumeConfiguration; efs != nil && efs.AuthorizationConfig != nil {
			efs.TransitEncryption, efs.RootDirectory = types.EFSTransitEncryptionEnabled, nil
		}
	}
	spec.Containers = append(spec.Containers, types.ContainerDefinition{})
	for i := range spec.Containers {
		c := &spec.Containers[i]
		c.Name, c.Image = new("c"+strconv.Itoa(i)), new("image")
		for j := range c.Environment {
			c.Environment[j].Name = new("V" + strconv.Itoa(j))
		}
		for j := range c.MountPoints {
			c.MountPoints[j].SourceVolume = new("v0")
		}
		for j := range c.PortMappings {
			port := &c.PortMappings[j]
			if port.ContainerPortRange != nil {
				port.ContainerPort, port.HostPort = nil, nil
			} else if port.ContainerPort == nil {
				port.ContainerPort = new(int32(80))
			}
			if port.HostPort != nil && (spec.NetworkMode == "awsvpc" || spec.NetworkMode == "host") {
				port.HostPort = port.ContainerPort
			}
		}
	}
	supplyRequired(&spec)
	return spec
}

// supplyRequired sets the fields that the SDK's own validation asks for.
func supplyRequired(spec *ecs.TaskDefinitionSpec) {
	required := map[string][]string{
		"ContainerDependency": {"Condition", "ContainerName"}, "EnvironmentFile": {"Type", "Value"},
		"HostEntry": {"Hostname", "IpAddress"}, "FirelensConfiguration": {"Type"}, "HealthCheck": {"Command"},
		"Device": {"HostPath"}, "Tmpfs": {"ContainerPath"}, "LogConfiguration": {"LogDriver"}, "Secret": {"Name", "ValueFrom"},
		"RepositoryCredentials": {"CredentialsParameter"}, "ResourceRequirement": {"Type"}, "ContainerRestartPolicy": {"Enabled"},
		"NvidiaMpsAllocation": {"Memory"}, "Ulimit": {"Name"}, "InferenceAccelerator": {"DeviceName", "DeviceType"}, "ProxyConfiguration": {"ContainerName"},
		"TrustedExecutionConfiguration": {"IsolationMode"}, "EFSVolumeConfiguration": {"FileSystemId"},
		"FSxWindowsFileServerVolumeConfiguration": {"AuthorizationConfig", "FileSystemId", "RootDirectory"},
		"FSxWindowsFileServerAuthorizationConfig": {"CredentialsParameter", "Domain"}, "S3FilesVolumeConfiguration": {"FileSystemArn"},
	}
	walk(reflect.ValueOf(spec), "", func(v reflect.Value, _ string) {
		for _, name := range required[v.Type().Name()] {
			if v.Kind() == reflect.Struct && v.FieldByName(name).IsZero() {
				property.Populate(v.FieldByName(name), implementations)
			}
		}
	})
}

// walk visits v and all below it, with paths of Go field names.
func walk(v reflect.Value, path string, visit func(reflect.Value, string)) {
	visit(v, path)
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			walk(v.Elem(), path, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				walk(value, strings.TrimPrefix(path+"."+field.Name, "."), visit)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), path, visit)
		}
	default:
	}
}

// orderedLists is every list of a task definition whose order means something.
var orderedLists = []string{
	"Containers.Command", "Containers.EntryPoint", "Containers.HealthCheck.Command", "Containers.EnvironmentFiles",
	"Containers.DnsServers", "Containers.DnsSearchDomains", "Containers.CredentialSpecs",
	"Containers.LinuxParameters.Tmpfs.MountOptions",
}

func TestAnyDefinitionConvergesAndSetsHaveNoOrder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		server := ecstest.NewServer()
		defer server.Close()
		spec := validDefinition(t)
		apply := func(want ensure.Action) {
			result, err := ecs.EnsureTaskDefinition(t.Context(), server.Client(), spec, nil)
			require.NoError(t, err)
			require.Equal(t, want, result.Action, result.Diff())
			require.NotContains(t, result.Diff(), "did not store")
			require.NotContains(t, result.Diff(), "too new")
		}
		apply(ensure.Created)
		apply(ensure.Unchanged)

		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "shuffle"), 0))
		walk(reflect.ValueOf(&spec), "", func(v reflect.Value, path string) {
			if v.Kind() == reflect.Slice && !slices.Contains(orderedLists, path) {
				random.Shuffle(v.Len(), reflect.Swapper(v.Interface()))
			}
		})
		apply(ensure.Unchanged)
	})
}

func TestOrderedListsHaveOrder(t *testing.T) {
	for _, list := range orderedLists {
		before, after := full[ecs.TaskDefinitionSpec](), full[ecs.TaskDefinitionSpec]()
		for i, spec := range []*ecs.TaskDefinitionSpec{before, after} {
			walk(reflect.ValueOf(spec), "", func(v reflect.Value, path string) {
				if path == list && v.Kind() == reflect.Slice {
					v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
					reflect.Swapper(v.Interface())(0, i)
				}
			})
		}
		assert.NotEmpty(t, ecs.CompareTaskDefinitions(ecs.DefinitionOf(before), ecs.DefinitionOf(after)).Changes, list)
	}
}

// eachMutation calls test with a full T in which one field differs, for every field at every depth.
func eachMutation[T any](skip []string, test func(changed *T, path string)) int {
	for target := 0; ; target++ {
		changed, seen, changedPath := full[T](), 0, ""
		walk(reflect.ValueOf(changed), "", func(v reflect.Value, path string) {
			top, _, _ := strings.Cut(path, ".")
			mutate := mutation(v)
			if mutate == nil || slices.Contains(skip, top) {
				return
			}
			if seen++; seen == target+1 {
				mutate()
				changedPath = path
			}
		})
		if changedPath == "" {
			return target
		}
		test(changed, changedPath)
	}
}

func mutation(v reflect.Value) func() {
	switch {
	case v.Type() == reflect.TypeFor[document.Interface]():
		return func() { v.Set(reflect.ValueOf(document.NewLazyDocument("2"))) }
	case v.Kind() == reflect.Map:
		return func() { v.Set(reflect.ValueOf(map[string]string{"1": "2"})) }
	case v.Kind() == reflect.String:
		return func() { v.SetString("2") }
	case v.Kind() == reflect.Bool:
		return func() { v.SetBool(false) }
	case v.CanInt():
		return func() { v.SetInt(2) }
	case v.CanFloat():
		return func() { v.SetFloat(2) }
	default:
		return nil
	}
}

// requireReportedAt checks that the changes are those of the one field at a path of Go names.
func requireReportedAt(t *testing.T, found []ensure.Change, path string) {
	t.Helper()
	require.NotEmpty(t, found, path)
	selector := regexp.MustCompile(`\[[^]]*]`)
	want := strings.ToLower(strings.NewReplacer(
		"SharingStrategy.Value", "SharingStrategy.nvidiaMps", "ContainerConfigurations.Value", "ContainerConfigurations.logLevel").Replace(path))
	item := want[:max(0, strings.LastIndex(want, "."))]
	for _, change := range found {
		got := strings.ToLower(selector.ReplaceAllString(change.Path, ""))
		switch {
		case len(found) > 1: // a new key replaces its item
			require.True(t, strings.HasPrefix(got, item), "%s was reported at %s", path, change.Path)
			require.NotEqual(t, ensure.Updated, change.Action, path)
		case strings.HasSuffix(change.Path, "]") && got == item: // the value of a pair
			require.Regexp(t, `\.(value|ipaddress)$`, want)
		default:
			require.Equal(t, want, got)
		}
	}
}

func TestEachFieldOfADefinitionIsReportedAtItsPath(t *testing.T) {
	original := ecs.DefinitionOf(full[ecs.TaskDefinitionSpec]())
	notContent := []string{"Family", "Tags", "RemoveTags", "Revision", "ReuseOlder", "ShowEnvironment", "ShowLogOptions"}
	fields := eachMutation(notContent, func(changed *ecs.TaskDefinitionSpec, path string) {
		requireReportedAt(t, ecs.CompareTaskDefinitions(original, ecs.DefinitionOf(changed)).Changes, path)
	})
	assert.Greater(t, fields, 100)
}

func TestEachSettingOfAServiceIsReportedAtItsPathAndSentAlone(t *testing.T) {
	original := *full[awsecs.UpdateServiceInput]()
	fields := eachMutation([]string{"Cluster", "Service", "ForceNewDeployment"}, func(changed *awsecs.UpdateServiceInput, path string) {
		update := diff.Merge(ecs.ServiceRules, original, *changed)
		requireReportedAt(t, update.Changes, path)
		top, _, _ := strings.Cut(path, ".")
		for field, value := range reflect.ValueOf(update.Patch).Fields() {
			require.Equal(t, field.Name != top, value.IsZero(), "%s, after a change of %s", field.Name, path)
		}
	})
	assert.Greater(t, fields, 100)
}

func serviceWithEverySetting() ecs.ServiceSpec {
	spec := *full[ecs.ServiceSpec]()
	spec.Cluster, spec.TaskDefinition, spec.PlatformVersion, spec.MustExist = "", "web", "1.4.0", false
	spec.LaunchType, spec.Role, spec.RemoveTags, spec.DeploymentController.Type = "", "", nil, "ECS"
	spec.LoadBalancers[0].ContainerName, spec.LoadBalancers[0].ContainerPort = new("web"), new(int32(80))
	return spec
}

// Every setting has to be read back from wherever ECS keeps it.
func TestAServiceWithEverySettingConverges(t *testing.T) {
	withLenientECS(t, func(t *testing.T, f *fixture) {
		f.definition(fargateWeb("awsvpc"))
		spec := serviceWithEverySetting()
		assert.Greater(t, len(f.service(spec).Changes), 90)
		assert.Equal(t, "= ecs service default/1\n", f.service(spec).Diff())
	})
}

func BenchmarkCompareTaskDefinitions(b *testing.B) {
	for _, size := range []struct{ containers, variables int }{{10, 500}, {100, 5000}, {10, 5000}} {
		b.Run(fmt.Sprintf("containers=%d/variables=%d", size.containers, size.variables), func(b *testing.B) {
			spec := fargateWeb("web")
			template := spec.Containers[0]
			spec.Containers = nil
			for i := range size.containers {
				container := template
				container.Name = new("container" + strconv.Itoa(i))
				for j := range size.variables / size.containers {
					container.Environment = append(container.Environment,
						types.KeyValuePair{Name: new("VARIABLE_" + strconv.Itoa(j)), Value: new("value of " + strconv.Itoa(j))})
				}
				spec.Containers = append(spec.Containers, container)
			}
			server := ecstest.NewServer()
			defer server.Close()
			live, err := ecs.EnsureTaskDefinition(b.Context(), server.Client(), spec, nil)
			require.NoError(b, err)

			b.ReportAllocs()
			for b.Loop() {
				if len(ecs.CompareTaskDefinitions(*live.TaskDefinition, ecs.DefinitionOf(&spec)).Changes) > 0 {
					b.Fatal("equal definitions differ")
				}
			}
		})
	}
}

package swarm

import (
	"testing"

	"github.com/docker/docker/api/types/mount"
	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

func sampleNode() (node dockerapi.Node) {
	node.ID, node.Status.Addr, node.Spec.Role, node.Spec.Labels = "id1", "10.0.0.7", engine.NodeRoleWorker, map[string]string{"Zone": "East"}
	node.Description = engine.NodeDescription{
		Hostname: "host-1", Platform: engine.Platform{OS: "linux", Architecture: "x86_64"},
		Engine: engine.EngineDescription{Labels: map[string]string{"disk": "ssd"}, Plugins: []engine.PluginDescription{{Type: "Volume", Name: "rexray:latest"}}},
		Resources: engine.Resources{NanoCPUs: 2e9, MemoryBytes: 3 << 30, GenericResources: []engine.GenericResource{
			{NamedResourceSpec: &engine.NamedGenericResource{Kind: "gpu", Value: "a"}}, {NamedResourceSpec: &engine.NamedGenericResource{Kind: "gpu", Value: "b"}},
		}},
	}
	return node
}

func TestConstraints(t *testing.T) {
	for constraint, want := range map[string]bool{
		"node.id==id1": true, "node.id==id": false, "NODE.HOSTNAME == Host-1": true, "node.hostname==host-*": false,
		"node.role!=manager": true, "node.role==WORKER": true, "node.platform.os==linux": true,
		"node.platform.arch==x86_64": true, "node.platform.arch==amd64": false,
		"Node.Labels.Zone==east": true, "node.labels.zone==east": false, "node.labels.absent!=a": true, "node.labels.!=a": false,
		"engine.labels.disk==ssd": true, "engine.labels.disk!=ssd": false, "node.colour!=red": false,
		"node.ip==10.0.0.7": true, "node.ip!=10.0.0.7": false, "node.ip==10.0.0.1/24": true, "node.ip!=10.1.0.0/24": true, "node.ip!=nonsense": false,
	} {
		assert.Equal(t, want, meets(sampleNode(), constraint), constraint)
	}
}

func TestHowManyTasksFitANode(t *testing.T) {
	const plenty = 9
	reserving := func(r engine.Resources) engine.TaskSpec {
		return engine.TaskSpec{Resources: &engine.ResourceRequirements{Reservations: &r}}
	}
	on := func(os, arch string) engine.TaskSpec {
		return engine.TaskSpec{Placement: &engine.Placement{Platforms: []engine.Platform{{OS: os, Architecture: arch}}}}
	}
	mounting := func(driver string) engine.TaskSpec {
		options := &mount.VolumeOptions{DriverConfig: &mount.Driver{Name: driver}}
		return engine.TaskSpec{ContainerSpec: &engine.ContainerSpec{Mounts: []mount.Mount{{Type: mount.TypeVolume, VolumeOptions: options}}}}
	}
	gpu := []engine.GenericResource{{DiscreteResourceSpec: &engine.DiscreteGenericResource{Kind: "gpu", Value: 1}}}
	for _, c := range []struct {
		task   engine.TaskSpec
		port   engine.PortConfig
		want   int
		reason string
	}{
		{task: on("linux", "amd64"), want: plenty},
		{task: on("linux", ""), want: plenty},
		{task: on("linux", "arm64"), reason: "the platform"},
		{task: on("windows", "amd64"), reason: "the platform"},
		{task: mounting("rexray"), want: plenty},
		{task: mounting("local"), want: plenty},
		{task: mounting("ceph"), reason: "the volume driver ceph is missing on 1 node"},
		{task: engine.TaskSpec{Placement: &engine.Placement{MaxReplicas: 2}}, want: 2, reason: "MaxPerNode"},
		{task: reserving(engine.Resources{NanoCPUs: 5e8}), want: 4, reason: "CPU"},
		{task: reserving(engine.Resources{MemoryBytes: 2 << 30}), want: 1, reason: "memory"},
		{task: reserving(engine.Resources{GenericResources: gpu}), want: 2, reason: "gpu"},
		{port: engine.PortConfig{PublishMode: "host", PublishedPort: 80, Protocol: "tcp"}, want: 1, reason: "host port 80/tcp"},
		{port: engine.PortConfig{PublishMode: "host", TargetPort: 80}, want: plenty},
		{port: engine.PortConfig{PublishMode: "ingress", PublishedPort: 80}, want: plenty},
	} {
		var service dockerapi.Service
		service.Spec.TaskTemplate, service.Spec.EndpointSpec = c.task, &engine.EndpointSpec{Ports: []engine.PortConfig{c.port}}
		node, placed, reasons := rooms{newRoom(sampleNode())}, 0, ""
		for ; placed < plenty; placed++ {
			if _, reasons = node.place(service); reasons != "" {
				break
			}
		}
		assert.Equal(t, c.want, placed, reasons)
		assert.Contains(t, reasons, c.reason)
	}
}

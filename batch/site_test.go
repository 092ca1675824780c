package batch_test

import (
	"context"
	"net"
	"net/http"
	"sync"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// servers are the fakes of all three platforms. They must be started outside a fake clock.
type servers struct {
	ecs       *ecstest.Server
	swarm     *swarmtest.Server
	openshift *openshifttest.Server
}

func startServers() servers {
	s := servers{ecstest.NewServer(), swarmtest.NewServer(), openshifttest.NewServer()}
	s.ecs.SetTask(ecstest.Task{})
	s.ecs.Strict()
	return s
}

func (s servers) close() {
	s.ecs.Close()
	s.swarm.Close()
	s.openshift.Close()
}

// addBusyNode plays a kubelet whose node runs two pods.
func (s servers) addBusyNode(name string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.NodeInfo.KubeletVersion = "v1.34.3"
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	check(s.openshift.Put(node))
	for _, pod := range []string{"-b", "-a"} {
		check(s.openshift.Put(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: name + pod, OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: name},
		}))
	}
}

type dialer func(context.Context) (net.Conn, error)

func (d dialer) Dialer() func(context.Context) (net.Conn, error) { return d }

func (d dialer) dial(ctx context.Context, _, _ string) (net.Conn, error) { return d(ctx) }

// site has a client for each platform. None uses a socket, which would stop a fake clock.
type site struct {
	ecs       *awsecs.Client
	swarm     *swarm.Client
	openshift *openshift.Client

	closers  []func()
	versions sync.Map // the current name of each versioned config
}

// connect reaches each server through a dialer, or directly if through is nil.
func (s servers) connect(through func(http.Handler) func(context.Context) (net.Conn, error)) *site {
	c := new(site)
	if through == nil {
		through = func(server http.Handler) func(context.Context) (net.Conn, error) {
			pipes := &fake.Pipes{Handler: server}
			c.closers = append(c.closers, pipes.Close)
			return pipes.Dial
		}
	}
	transport := &http.Transport{DialContext: dialer(through(s.ecs)).dial}
	c.ecs = s.ecs.Client(func(o *awsecs.Options) { o.HTTPClient = &http.Client{Transport: transport} })
	c.swarm = must(swarm.NewClient(swarm.ClientConfig{Docker: dialer(through(s.swarm))}))
	c.openshift = must(openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{Host: s.openshift.URL, Dial: dialer(through(s.openshift)).dial}}))
	c.closers = append(c.closers, transport.CloseIdleConnections)
	return c
}

func (c *site) Close() {
	check(c.swarm.Close())
	check(c.openshift.Close())
	for _, close := range c.closers {
		close()
	}
}

func definition(family, image, password string) ecs.TaskDefinitionSpec {
	return ecs.TaskDefinitionSpec{Family: family, Memory: "512", Containers: []types.ContainerDefinition{{
		Name: new("app"), Image: &image, Environment: []types.KeyValuePair{{Name: new("PASSWORD"), Value: &password}},
	}}}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

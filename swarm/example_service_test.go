package swarm_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// runningSwarm has the service "web".
func runningSwarm() (*swarmtest.Server, *swarm.Client) {
	server := swarmtest.NewServer()
	ctx, client := context.Background(), server.Client()
	must(swarm.EnsureCluster(ctx, client, swarm.ClusterSpec{}, nil))
	must(swarm.EnsureService(ctx, client, swarm.ServiceSpec{Name: "web", Image: "httpd:2.4"}, nil))
	must(swarm.WaitForService(ctx, client, swarm.ServiceWait{Name: "web"}, nil))
	return server, client
}

func ExampleEnsureService() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()

	fmt.Print(must(swarm.EnsureService(ctx, client, swarm.ServiceSpec{Name: "web", Replicas: new(3)}, nil)).Diff())
	spec := swarm.ServiceSpec{Name: "web", Image: "httpd:2.5", Env: map[string]string{"DB_PASSWORD": "example"}, Ports: []swarm.Port{{Target: 80, Published: 8080}}}
	fmt.Print(must(swarm.EnsureService(ctx, client, spec, nil)).Diff())
	// Output:
	// ~ swarm service web
	//     ~ replicas: 1 -> 3
	// ~ swarm service web
	//     + env[DB_PASSWORD]: (sensitive)
	//     ~ image: "httpd:2.4" -> "httpd:2.5"
	//     + ports[80/tcp].mode: "ingress"
	//     + ports[80/tcp].published: 8080
	//     ! this restarts every task
}

func ExampleWaitForService() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()

	server.FailImage("httpd:2.5", "task: non-zero exit (1)")
	update := must(swarm.EnsureService(ctx, client, swarm.ServiceSpec{Name: "web", Image: "httpd:2.5", Update: swarm.UpdatePolicy{FailureAction: "rollback"}}, nil))
	result, err := swarm.WaitForService(ctx, client, swarm.ServiceWait{Name: "web", Since: update.Since}, nil)
	fmt.Println(errors.Is(err, ensure.ErrRolloutFailed), result.Image)
	// Output: true httpd:2.4
}

func ExampleRestartService() {
	server, client := runningSwarm()
	defer server.Close()

	fmt.Print(must(swarm.RestartService(context.Background(), client, swarm.ServiceRestart{Name: "web"}, nil)).Diff())
	// Output:
	// ~ swarm service web
	//     ~ forceUpdate: 0 -> 1
}

func ExampleRemoveService() {
	server, client := runningSwarm()
	defer server.Close()

	fmt.Println(must(swarm.RemoveService(context.Background(), client, swarm.ServiceRemoval{Name: "web", Force: true}, nil)).Action)
	// Output: removed
}

func ExampleEnsureSecret() {
	server, client := runningSwarm()
	defer server.Close()

	for _, password := range []string{"first", "first", "second"} {
		spec := swarm.SecretSpec{Name: "db", Data: ensure.NewSecret(password), Versioned: true}
		result := must(swarm.EnsureSecret(context.Background(), client, spec, nil))
		fmt.Println(result.Action, result.Name)
	}
	// Output:
	// created db-v1
	// unchanged db-v1
	// created db-v2
}

func ExampleRemoveSecret() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	must(swarm.EnsureSecret(ctx, client, swarm.SecretSpec{Name: "db", Data: ensure.NewSecret("first"), Versioned: true}, nil))
	present := must(swarm.EnsureSecret(ctx, client, swarm.SecretSpec{Name: "db", Data: ensure.NewSecret("second"), Versioned: true}, nil))

	fmt.Print(must(swarm.RemoveSecret(ctx, client, swarm.SecretRemoval{Name: "db", UnusedVersions: true, Keep: present.Name}, nil)).Diff())
	// Output:
	// - swarm secret db
	//     - secrets[db-v1]
}

func ExampleEnsureConfig() {
	server, client := runningSwarm()
	defer server.Close()

	fmt.Print(must(swarm.EnsureConfig(context.Background(), client, swarm.ConfigSpec{Name: "httpd.conf", Data: []byte("Listen 80\n")}, nil)).Diff())
	// Output:
	// + swarm config httpd.conf
	//     + name: "httpd.conf"
	//     + data: "(10 bytes)"
}

func ExampleRemoveConfig() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	must(swarm.EnsureConfig(ctx, client, swarm.ConfigSpec{Name: "httpd.conf", Data: []byte("Listen 80\n")}, nil))
	must(swarm.EnsureService(ctx, client, swarm.ServiceSpec{Name: "web", Configs: []swarm.File{{Name: "httpd.conf"}}}, nil))

	_, err := swarm.RemoveConfig(ctx, client, swarm.ConfigRemoval{Name: "httpd.conf"}, nil)
	fmt.Println(err)
	// Output: swarm config httpd.conf: refused: it is in use by service web; change or remove those first
}

func ExampleEnsureNetwork() {
	server, client := runningSwarm()
	defer server.Close()

	result := must(swarm.EnsureNetwork(context.Background(), client, swarm.NetworkSpec{Name: "backend", Encrypted: new(true)}, nil))
	fmt.Println(result.Action, result.Subnets[0].CIDR)
	// Output: created 10.0.1.0/24
}

func ExampleRemoveNetwork() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	must(swarm.EnsureNetwork(ctx, client, swarm.NetworkSpec{Name: "backend"}, nil))

	fmt.Println(must(swarm.RemoveNetwork(ctx, client, swarm.NetworkRemoval{Name: "backend"}, nil)).Action)
	// Output: removed
}

func ExampleExportService() {
	server, client := runningSwarm()
	defer server.Close()

	spec := must(swarm.ExportService(context.Background(), client, "web"))
	fmt.Print(string(must(specfile.Marshal(spec))))
	// Output:
	// name: web
	// exact: true
	// image: httpd:2.4
	// replicas: 1
}

func ExampleRunJob() {
	server, client := runningSwarm()
	defer server.Close()
	server.ScriptImage("shop:2", "applied 3 migrations\n", 0)

	job := swarm.JobSpec{Service: swarm.ServiceSpec{Name: "migrate", Image: "shop:2", Args: []string{"migrate"}}, Once: "v2", Log: os.Stdout}
	for range 2 {
		result := must(swarm.RunJob(context.Background(), client, job, nil))
		fmt.Println(result.Action, *result.Tasks[0].ExitCode)
	}
	// Output:
	// applied 3 migrations
	// created 0
	// unchanged 0
}

func ExampleCopyLog() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	server.ScriptImage("httpd:2.5", "starting\nlistening on port 80\n", 0)
	must(swarm.EnsureService(ctx, client, swarm.ServiceSpec{Name: "web", Image: "httpd:2.5"}, nil))
	must(swarm.WaitForService(ctx, client, swarm.ServiceWait{Name: "web"}, nil))

	fmt.Println(swarm.CopyLog(ctx, client, swarm.LogSpec{Service: "web", Tail: 1}, os.Stdout))
	// Output:
	// listening on port 80
	// <nil>
}

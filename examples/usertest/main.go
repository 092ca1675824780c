// Usertest is a small program such as a user of the library might write. Its main_test.go shows how to test
// such a program with a fake server and with waitfor.
//
// The program serves POST /scale/{count}, which sets the desired count of the ECS service "web". When run
// directly, it keeps that service in an in-memory ECS.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func main() {
	server := ecstest.NewServer()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := serve(ctx, server.Client(), os.Stdout)
	stop()
	server.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serve deploys the service, and then serves requests on a free port until the context ends.
func serve(ctx context.Context, client *awsecs.Client, log io.Writer) error {
	definition, err := ecs.ParseTaskDefinition([]byte(`{family: web, memory: 512, containers: [{name: web, image: "httpd:2.4"}]}`))
	if err != nil {
		return err
	}
	if _, err := ecs.Deploy(ctx, client, ecs.DeploySpec{TaskDefinition: definition, Service: ecs.ServiceSpec{Name: "web"}}, nil); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("POST /scale/{count}", scaler(client))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	fmt.Fprintln(log, "listening on", listener.Addr())
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func scaler(client *awsecs.Client) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		count, err := strconv.Atoi(r.PathValue("count"))
		if err != nil {
			http.Error(w, "the count must be a number", http.StatusBadRequest)
			return
		}
		result, err := ecs.EnsureService(r.Context(), client, ecs.ServiceSpec{Name: "web", DesiredCount: &count}, nil)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, result.Diff())
	}
}

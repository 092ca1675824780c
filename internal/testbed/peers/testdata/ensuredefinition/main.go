// Ensuredefinition is the smallest program that does what ecs.yaml does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/ecs"
)

func main() {
	ctx := context.Background()
	aws, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	spec, err := ecs.ParseTaskDefinition([]byte(`{family: web, containers: [{name: web, image: ` + os.Args[1] + `, memory: 512}]}`))
	if err != nil {
		log.Fatal(err)
	}
	result, err := ecs.EnsureTaskDefinition(ctx, awsecs.NewFromConfig(aws), spec, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Action)
}

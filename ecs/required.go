package ecs

import (
	"context"
	"errors"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// checker returns a client that stops once the SDK has checked a request's required fields.
// With it, validation finds the missing fields that a real request would, under any SDK version.
func checker() *awsecs.Client {
	stop := middleware.InitializeMiddlewareFunc("stop",
		func(context.Context, middleware.InitializeInput, middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			return middleware.InitializeOutput{}, middleware.Metadata{}, errors.New("checked")
		})
	return awsecs.New(awsecs.Options{APIOptions: []func(*middleware.Stack) error{
		func(stack *middleware.Stack) error { return stack.Initialize.Add(stop, middleware.After) },
	}})
}

// checkRequired records each required field that input lacks. op is a method of checker.
// The SDK selects a list's items by position; renames holds pairs of its path and the path to show instead.
func checkRequired[In, Out any](problems *errs.Problems, op awsapi.Operation[In, Out, awsecs.Options], input *In, renames ...string) {
	_, err := op(context.Background(), input)
	invalid, _ := errors.AsType[smithy.InvalidParamsError](err)
	for _, err := range invalid.Errs() {
		param, ok := errors.AsType[smithy.InvalidParamError](err)
		if !ok {
			continue
		}
		// The first part names the input. The input's own fields are checked elsewhere, with clearer messages.
		parts := strings.Split(param.Field(), ".")[1:]
		if len(parts) == 1 {
			continue
		}
		for i, part := range parts {
			parts[i] = diff.LowerCamel(strings.Replace(part, "ContainerDefinitions", "Containers", 1))
		}
		problems.Add(strings.NewReplacer(renames...).Replace(strings.Join(parts, ".")), "is required")
	}
}

package ecs

import (
	"context"
	"errors"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/fault"
)

// checker returns a client that stops once the SDK has checked a request's required fields.
// Through it a dry run meets the refusals of a real one, for fields of any SDK version.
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
func checkRequired[In, Out any](ctx context.Context, faults *fault.List, op operation[In, Out], input *In) {
	_, err := op(ctx, input)
	invalid, _ := errors.AsType[smithy.InvalidParamsError](err)
	for _, err := range invalid.Errs() {
		param, ok := errors.AsType[smithy.InvalidParamError](err)
		if !ok {
			continue
		}
		// The first part names the input. Its own fields have checks with better words.
		parts := strings.Split(param.Field(), ".")[1:]
		if len(parts) == 1 {
			continue
		}
		for i, part := range parts {
			parts[i] = diff.LowerCamel(strings.Replace(part, "ContainerDefinitions", "Containers", 1))
		}
		faults.Addf("%s is required", strings.Join(parts, "."))
	}
}

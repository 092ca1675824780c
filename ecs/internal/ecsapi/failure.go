package ecsapi

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// ECS gives most rejections one of these two codes, so only the message tells them apart.
const (
	clientException  = "ClientException"
	invalidParameter = "InvalidParameterException"
)

// classify gives ECS's rejection of the request input its sentinel, and says whether it is worth a retry.
func classify(err error, input any) converge.Outcome {
	failedWith := awsapi.FailedWith
	switch {
	case failedWith(err, "UpdateInProgressException"), failedWith(err, invalidParameter,
		"Unable to assume the service linked role",
		"does not have an associated load balancer",
		"verify that the ECS service role being passed has the proper permissions"):
		return converge.Retry(retry.Inconsistent, err)
	// The read before the removal showed nothing in its way, so whatever blocks the removal is already going.
	case failedWith(err, "ClusterContainsServicesException"), failedWith(err, "ClusterContainsTasksException"),
		failedWith(err, "DependencyViolation", "has a dependent object"),
		failedWith(err, invalidParameter, "cannot be stopped while deployments are active", "is not in an ACTIVE state"):
		return converge.Retry(retry.Inconsistent, errs.Refused("%w", err))
	case failedWith(err, "ClusterContainsContainerInstancesException"), failedWith(err, "ClusterContainsCapacityProviderException"),
		failedWith(err, "ResourceInUseException"), failedWith(err, invalidParameter, "ExpressGatewayService"):
		return converge.Failed(errs.Refused("%w", err))

	case ClusterIsMissing(err), failedWith(err, clientException, "Cluster was not ACTIVE"):
		return converge.Retry(retry.Inconsistent, errs.NotFound(ClusterKind, clusterOf(input), "%w", err))
	case failedWith(err, clientException, "TaskDefinition not found"):
		ref, _ := ParseRevisionRef(textField(input, "TaskDefinition"))
		return converge.Retry(retry.Inconsistent, errs.NotFound(TaskDefinitionKind, ref.Family, "%w", err))
	case failedWith(err, "NamespaceNotFoundException"):
		return converge.Failed(errs.NotFound("cloud map namespace", namespaceOf(input), "%w", err))

	case lostARace(err):
		return converge.Retry(retry.Conflict, err)
	case blamesTheRequest(err):
		return converge.Failed(errs.Invalid("", "%w", err))
	default:
		return converge.Failed(err)
	}
}

// ClusterIsMissing reports whether ECS says that the request's cluster does not exist.
func ClusterIsMissing(err error) bool { return awsapi.FailedWith(err, "ClusterNotFoundException") }

// nameMissingCluster turns ECS's word that the cluster does not exist into ensure.ErrNotFound, and returns any other error as it is.
func nameMissingCluster(cluster string, err error) error {
	if ClusterIsMissing(err) {
		return errs.NotFound(ClusterKind, ClusterName(cluster), "create it first, or check the region: %w", err)
	}
	return err
}

func serviceIsMissing(err error) bool {
	return awsapi.FailedWith(err, "ServiceNotFoundException") || awsapi.FailedWith(err, "ServiceNotActiveException")
}

// lostARace reports whether a write was rejected because the state is no longer what was read.
func lostARace(err error) bool {
	return serviceIsMissing(err) || awsapi.FailedWith(err, "ServiceDeploymentNotFoundException") || awsapi.FailedWith(err, "ConflictException") ||
		awsapi.FailedWith(err, "ResourceNotFoundException") || RevisionIsGone(err) ||
		awsapi.FailedWith(err, clientException, "Too many concurrent attempts") ||
		awsapi.FailedWith(err, invalidParameter, "not idempotent", "idempotent request are inconsistent", "still Draining", "scaled above 0", "is inactive",
			"not awaiting", "task was not found")
}

// RevisionIsGone reports whether ECS rejected a write because its task definition has been deregistered or deleted.
func RevisionIsGone(err error) bool {
	fragments := []string{"TaskDefinition is inactive", "being deleted", "task definition does not exist"}
	return awsapi.FailedWith(err, clientException, fragments...) || awsapi.FailedWith(err, invalidParameter, fragments...)
}

// blamesTheRequest reports whether ECS says that a value in the request is wrong. A ClientException
// can also be about the account or about ECS itself, so it counts only if it has the wording of a validation error.
func blamesTheRequest(err error) bool {
	return awsapi.FailedWith(err, invalidParameter) ||
		awsapi.FailedWith(err, "PlatformUnknownException") || awsapi.FailedWith(err, "PlatformTaskDefinitionIncompatibilityException") ||
		awsapi.FailedWith(err, clientException,
			"Invalid ", "invalid characters", "is not a valid", "is not valid", "should not be null", "cannot be null", "cannot be empty",
			"should be one of", "must be at least", "must be at most", "must be greater", "must be less", "cannot be greater",
			"must match", "must be specified", "must also specify", "must be unique", "Duplicate ", "Unknown volume", "Actual length",
			"Container.", "essential container", "depend on container", "dependency container", "contains a cycle", "health check configured",
			"requires options", "networkMode", "Fargate requires", "Fargate only supports", "No Fargate configuration",
			"Fargate compatible", "Fargate launch type", "operating system family", "be defined at the task level", "execution role ARN",
			"At least one of", "should not be blank", "must be between", "is greater than", "is already used", "disallows options",
			"must be configured", "not allowed on Fargate", "Unrecognized Linux capabilities", "Health check ")
}

// pick finds one resource in a response that may describe several. It returns nil if ECS says that the resource is missing.
func pick[T any](subject, nameOrARN string, found []T, failures []types.Failure, nameOf func(T) *string) (*T, error) {
	// A response about only one resource needs no name.
	isOwn := func(name *string) bool {
		return ShortName(ptr.Value(name)) == ShortName(nameOrARN) || name == nil && len(found)+len(failures) == 1
	}
	if i := slices.IndexFunc(found, func(item T) bool { return isOwn(nameOf(item)) }); i >= 0 {
		return &found[i], nil
	}
	own := slices.DeleteFunc(slices.Clone(failures), func(failure types.Failure) bool { return !isOwn(failure.Arn) })
	if len(own) > 0 && isMissing(own[0]) {
		return nil, nil
	}
	return nil, describeFailure(subject, own)
}

// describeFailure is for a response that has neither the resource nor the word that it is missing.
func describeFailure(subject string, failures []types.Failure) error {
	if len(failures) == 0 {
		return awsapi.ErrIncomplete
	}
	reason := strings.TrimSpace(ptr.Value(failures[0].Reason) + " " + ptr.Value(failures[0].Detail))
	return retry.Because(retry.ClientGaveUp, fmt.Errorf("ECS could not describe %s: %s", subject, reason))
}

func isMissing(failure types.Failure) bool { return ptr.Value(failure.Reason) == "MISSING" }

// textField returns a *string field of a request, which is empty if the request has no such field.
func textField(input any, name string) string {
	field := reflect.ValueOf(input).Elem().FieldByName(name)
	if !field.IsValid() {
		return ""
	}
	text, _ := reflect.TypeAssert[*string](field)
	return ptr.Value(text)
}

// clusterOf returns the name of the cluster that a request is about.
func clusterOf(input any) string {
	// The ARN of a cluster ends in cluster/NAME, and the ARN of a service in service/NAME/SERVICE.
	if parts := strings.Split(textField(input, "ResourceArn"), "/"); len(parts) > 1 {
		return parts[1]
	}
	return ClusterName(textField(input, "Cluster") + textField(input, "ClusterName"))
}

// namespaceOf returns the Service Connect namespace that a request names, if any.
func namespaceOf(input any) string {
	switch input := input.(type) {
	case *awsecs.CreateServiceInput:
		return ptr.Value(ptr.Value(input.ServiceConnectConfiguration).Namespace)
	case *awsecs.UpdateServiceInput:
		return ptr.Value(ptr.Value(input.ServiceConnectConfiguration).Namespace)
	case *awsecs.CreateClusterInput:
		return ptr.Value(ptr.Value(input.ServiceConnectDefaults).Namespace)
	case *awsecs.UpdateClusterInput:
		return ptr.Value(ptr.Value(input.ServiceConnectDefaults).Namespace)
	default:
		return ""
	}
}

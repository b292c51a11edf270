package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Kind reads and writes one kind of object as T, which for a custom resource has only the fields
// that Slipway needs. Reads find nothing where the kind's CRD is absent, or where the Client is
// nil: a cluster that has yet to be created is planned as an empty one.
type Kind[T any] struct {
	APIVersion, Name, Plural string
}

func (k Kind[T]) request(c *Client, verb, namespace string) *rest.Request {
	root := "/api"
	if strings.Contains(k.APIVersion, "/") {
		root = "/apis"
	}
	request := c.api.Discovery().RESTClient().Verb(verb).AbsPath(root, k.APIVersion).SetHeader("Accept", "application/json")
	return request.NamespaceIfScoped(namespace, namespace != "").Resource(k.Plural)
}

func (k Kind[T]) failed(verb, namespace, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, strings.TrimSpace(k.Name+" "+path.Join(namespace, name)), err)
}

// decode leaves into alone if there is nothing to read.
func decode[T any](result rest.Result, into *T) error {
	if err := result.Error(); err != nil {
		return ignoreAbsent(err)
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Get returns nil if there is no such object.
func (k Kind[T]) Get(ctx context.Context, c *Client, namespace, name string) (object *T, err error) {
	if c != nil {
		err = decode(k.request(c, "GET", namespace).Name(name).Do(ctx), &object)
	}
	return object, k.failed("reading", namespace, name, err)
}

// List covers all namespaces if none is given, and all objects if the label selector is empty.
func (k Kind[T]) List(ctx context.Context, c *Client, namespace, selector string) (objects []T, err error) {
	var list struct{ Items []T }
	if c != nil {
		err = decode(k.request(c, "GET", namespace).Param("labelSelector", selector).Do(ctx), &list)
	}
	return list.Items, k.failed("listing", namespace, "", err)
}

// Patch merges the fields that patch has into an object, whoever owns them. An unknown field is an error.
// Subresource is "status", or none.
func (k Kind[T]) Patch(ctx context.Context, c *Client, namespace, name string, patch *T, subresource ...string) error {
	body, err := withoutStatus(patch, len(subresource) == 0)
	if err != nil {
		return err
	}
	return k.PatchJSON(ctx, c, namespace, name, body, subresource...)
}

// PatchJSON is Patch for a JSON merge patch that T cannot spell, such as one with a null.
func (k Kind[T]) PatchJSON(ctx context.Context, c *Client, namespace, name string, patch []byte, subresource ...string) error {
	request := k.request(c, "PATCH", namespace).Name(name).SubResource(subresource...)
	return k.failed("changing", namespace, name, write(ctx, request, types.MergePatchType, patch))
}

func write(ctx context.Context, request *rest.Request, how types.PatchType, body []byte) error {
	return request.SetHeader("Content-Type", string(how)).Param("fieldManager", fieldManager).Param("fieldValidation", "Strict").Body(body).Do(ctx).Error()
}

// Delete does not wait for finalizers. An object that is already gone is no error.
func (k Kind[T]) Delete(ctx context.Context, c *Client, namespace, name string) error {
	err := k.request(c, "DELETE", namespace).Name(name).Param("propagationPolicy", "Background").Do(ctx).Error()
	return k.failed("deleting", namespace, name, ignoreAbsent(err))
}

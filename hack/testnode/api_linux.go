package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"
)

// apiClient is the little of the Kubernetes API that the node needs to tell whether it works.
// Client-go would put minutes of compiling in front of a first install.
type apiClient struct {
	addr   string
	client *http.Client
}

func (n node) api() (*apiClient, error) {
	addr, addrErr := os.ReadFile(n.state(addressFile))
	ca, caErr := os.ReadFile(n.state("ca.crt"))
	admin, adminErr := tls.LoadX509KeyPair(n.state("admin.crt"), n.state("admin.key"))
	if err := errors.Join(addrErr, caErr, adminErr); err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{admin}}
	config.RootCAs.AppendCertsFromPEM(ca)
	return &apiClient{string(addr), &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}}, nil
}

// get decodes the answer into result, unless that is nil.
func (a *apiClient) get(ctx context.Context, path string, result any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+a.addr+path, nil)
	if err != nil {
		return err
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(result)
}

// takesPods reports what would keep a plain pod from being created and scheduled.
func (a *apiClient) takesPods(ctx context.Context) error {
	type condition struct{ Type, Status string }
	var node struct {
		Spec   struct{ Taints []struct{ Key string } }
		Status struct{ Conditions []condition }
	}
	if err := a.get(ctx, "/api/v1/nodes/"+nodeName, &node); err != nil {
		return err
	}
	if !slices.Contains(node.Status.Conditions, condition{"Ready", "True"}) {
		return errors.New("the kubelet is not ready")
	}
	if len(node.Spec.Taints) > 0 {
		return fmt.Errorf("the node has the taint %s", node.Spec.Taints[0].Key)
	}
	return a.get(ctx, "/api/v1/namespaces/default/serviceaccounts/default", nil)
}

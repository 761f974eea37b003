// kube-router's NetworkPolicy controller for one node, without the router and the service proxy,
// which take several times as long to build.
//
//	enforcer KUBECONFIG NODE
//
// It runs until it is killed, and leaves its rules behind.
package main

import (
	"log"
	"os"
	"sync"

	"github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/options"
	"k8s.io/client-go/informers/core/v1"
	networking "k8s.io/client-go/informers/networking/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	client := must(kubernetes.NewForConfig(must(clientcmd.BuildConfigFromFlags("", os.Args[1]))))
	byNamespace := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	pods := v1.NewPodInformer(client, "", 0, byNamespace)
	namespaces := v1.NewNamespaceInformer(client, 0, byNamespace)
	policies := networking.NewNetworkPolicyInformer(client, "", 0, byNamespace)
	for _, informer := range []cache.SharedIndexInformer{pods, namespaces, policies} {
		go informer.Run(nil)
	}
	cache.WaitForCacheSync(nil, pods.HasSynced, namespaces.HasSynced, policies.HasSynced)

	config := options.NewKubeRouterConfig()
	config.EnableIPv4, config.HostnameOverride = true, os.Args[2]
	tables, sets, err := netpol.NewIPTablesHandlers(config)
	if err != nil {
		log.Fatal(err)
	}
	controller := must(netpol.NewNetworkPolicyController(
		client, config, pods, policies, namespaces, new(sync.Mutex), tables, sets))
	must(pods.AddEventHandler(controller.PodEventHandler))
	must(namespaces.AddEventHandler(controller.NamespaceEventHandler))
	must(policies.AddEventHandler(controller.NetworkPolicyEventHandler))

	heartbeats := make(chan *healthcheck.ControllerHeartbeat)
	var running sync.WaitGroup
	running.Add(1)
	go controller.Run(heartbeats, nil, &running)
	for range heartbeats {
	}
}

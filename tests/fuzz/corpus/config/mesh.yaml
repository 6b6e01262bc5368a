apiVersion: grapnel/v1
kind: Handler
metadata: {name: mesh}
spec: {reconcile: false, endpoint: 'http://127.0.0.1:1'}

expect: {status: failure, path: []}

expect: {status: failure, path: [], reason: There is nothing to review}

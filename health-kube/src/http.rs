//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::context::Context;

const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(listener: TcpListener, context: &Arc<Context>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        let context = context.clone();
        let service = service_fn(move |request: Request<_>| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &context)))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(CONNECTION_DEADLINE, connection));
    }
}

fn answer(path: &str, context: &Context) -> Response<String> {
    let (status, kind, body) = match path {
        // Under `run` all tasks share one thread, so an answer shows that none is stuck.
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        "/readyz" if context.leadership.is_in_touch() => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        "/readyz" => {
            let why = "cannot take part in the leader election: see the log\n";
            (StatusCode::SERVICE_UNAVAILABLE, TEXT, why.to_owned())
        }
        "/metrics" => {
            (StatusCode::OK, OPEN_METRICS, context.metrics.encode(context.leadership.is_held()))
        }
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz or /metrics\n".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

package caller;

import java.io.OutputStream;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.cloud.client.loadbalancer.LoadBalancerClient;
import org.springframework.context.annotation.Bean;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.http.HttpEntity;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.web.client.RestTemplate;

/**
 * Posts an order to caller.service every caller.interval-ms, whether or not the last has been answered,
 * until standard input closes or caller.max-calls are sent. Discovery and balancing are at their defaults.
 *
 * <p>It prints "calling" first, "call UNIX_MS REPLICA OUTCOME" as each call ends, and "sent N" last.
 */
@SpringBootApplication
public class Caller {
    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    /** The address that the balancer chose for this thread's call. */
    private static final ThreadLocal<String> replica = new ThreadLocal<>();

    /**
     * Names the JDK's HttpClient, which sends a POST once. Apache's, which the Nacos client puts on the
     * class path and Spring Boot's builders would pick, sends it again after a 503.
     */
    @Bean
    @LoadBalanced
    RestTemplate restTemplate() {
        var http = new JdkClientHttpRequestFactory();
        http.setReadTimeout(TIMEOUT);
        return new RestTemplate((uri, method) -> {
            replica.set(uri.getAuthority());
            return http.createRequest(uri, method);
        });
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.httpclient.disableRetryConnect", "true");
        var context = SpringApplication.run(Caller.class, args);
        var settings = context.getEnvironment();
        var orders = URI.create("http://" + settings.getRequiredProperty("caller.service") + "/orders");
        long interval = settings.getRequiredProperty("caller.interval-ms", Long.class);
        int maxCalls = settings.getRequiredProperty("caller.max-calls", Integer.class);
        var client = context.getBean(RestTemplate.class);
        awaitReplicas(context.getBean(LoadBalancerClient.class), orders.getHost());

        var sent = new AtomicInteger();
        var clock = Executors.newSingleThreadScheduledExecutor();
        var calls = Executors.newCachedThreadPool();
        System.out.println("calling");
        clock.scheduleAtFixedRate(() -> {
            if (sent.get() < maxCalls) {
                int n = sent.incrementAndGet();
                calls.execute(() -> call(client, orders, n));
            }
        }, 0, interval, TimeUnit.MILLISECONDS);

        System.in.transferTo(OutputStream.nullOutputStream());
        clock.shutdown();
        clock.awaitTermination(TIMEOUT.toSeconds(), TimeUnit.SECONDS);
        calls.shutdown();
        calls.awaitTermination(2 * TIMEOUT.toSeconds(), TimeUnit.SECONDS);
        System.out.println("sent " + sent);
        System.exit(0);
    }

    /**
     * The balancer and its Nacos client start on first use, and on a busy machine find nothing for some
     * seconds. Calls that failed then would say nothing about a restart.
     */
    private static void awaitReplicas(LoadBalancerClient balancer, String service) throws InterruptedException {
        var deadline = Instant.now().plus(Duration.ofMinutes(2));
        while (balancer.choose(service) == null) {
            if (Instant.now().isAfter(deadline)) {
                System.out.println("discovery lists no replica of " + service);
                System.exit(1);
            }
            Thread.sleep(500);
        }
    }

    private static void call(RestTemplate client, URI orders, int n) {
        var headers = new HttpHeaders();
        headers.setContentType(MediaType.APPLICATION_JSON);
        var order = new HttpEntity<>(Map.of("item", "item-" + n, "quantity", 1), headers);
        long began = System.currentTimeMillis();
        replica.set("none");
        String outcome;
        try {
            outcome = String.valueOf(client.postForEntity(orders, order, String.class).getStatusCode().value());
        } catch (RuntimeException e) {
            outcome = (e + "; " + NestedExceptionUtils.getMostSpecificCause(e)).replaceAll("\\s+", " ");
        }
        System.out.println("call " + began + " " + replica.get() + " " + outcome);
    }
}

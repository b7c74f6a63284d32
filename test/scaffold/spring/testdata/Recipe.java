package recipe;

import com.alibaba.cloud.nacos.registry.NacosAutoServiceRegistration;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** A service that stops in the usual way: its preStop hook deregisters and sleeps for 30 s, and SIGTERM shuts it down gracefully. */
@SpringBootApplication
@RestController
public class Recipe {
    private final NacosAutoServiceRegistration registration;

    Recipe(NacosAutoServiceRegistration registration) {
        this.registration = registration;
    }

    @PostMapping("/orders")
    @ResponseStatus(HttpStatus.ACCEPTED)
    void place(@RequestBody String order) {}

    @PostMapping("/prestop")
    void preStop() throws InterruptedException {
        registration.stop();
        Thread.sleep(30_000);
    }

    public static void main(String[] args) {
        var context = SpringApplication.run(Recipe.class, args);
        System.out.println("serving on " + context.getEnvironment().getProperty("local.server.port"));
    }
}
